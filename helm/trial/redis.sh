printf 'requirepass %s\nsave ""\n' "$TRIAL_PASSWORD" > /tmp/redis.conf
exec redis-server /tmp/redis.conf
