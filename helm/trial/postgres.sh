if [ ! -d /data/postgres ]; then
    rm -rf /data/new
    initdb --username=overnight --pwfile=<(echo "$TRIAL_PASSWORD") --auth=scram-sha-256 --encoding=UTF8 --locale=C /data/new
    echo "host all all all scram-sha-256" >> /data/new/pg_hba.conf
    mv /data/new /data/postgres
fi
chmod 700 /data/postgres
# After a crash, the number in it may be that of another process in the new container.
rm -f /data/postgres/postmaster.pid
postgres -D /data/postgres -h '*' -k /tmp -c max_connections=300 &
# On SIGTERM it would wait for clients that never leave.
trap 'kill -INT $!' TERM
wait $! || wait $!
