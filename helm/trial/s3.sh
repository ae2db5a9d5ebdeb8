cd /tmp
credentials="{\"accessKey\": \"overnight\", \"secretKey\": \"$TRIAL_PASSWORD\"}"
echo "{\"identities\": [{\"name\": \"overnight\", \"actions\": [\"Admin\"], \"credentials\": [$credentials]}]}" > s3.json
until echo s3.bucket.list | weed shell -master=127.0.0.1:9333 | grep -q overnight; do
    echo s3.bucket.create -name overnight | weed shell -master=127.0.0.1:9333 || true
    sleep 1
done &
# Only the S3 port asks for a password, so the other parts listen on loopback.
exec weed server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3 -s3.ip.bind=0.0.0.0 -s3.config=s3.json \
    -s3.port.iceberg=0 -master.volumeSizeLimitMB=1024 -volume.max=100 -master.telemetry=false \
    -master.electionTimeout=1s -master.heartbeatInterval=200ms
