# A stdio server that starts at once and misbehaves on request. With the argument `stateless`, it has no handshake.
answer() { printf '{"jsonrpc":"2.0","id":"%s",%s}\r\n' "$id" "$1"; }
say() { answer "\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]}"; }
tools=$(printf '{"name":"%s"},' count slow ignore hang crash long flood curious refuse secret fetch)
echo 'A banner with an "id" in it'
while IFS= read -r line; do
    [[ $line =~ \"id\":\ \"([0-9a-f]+)\" ]] || continue
    id=${BASH_REMATCH[1]}
    if [[ $1 == stateless && $line != *modelcontextprotocol/protocolVersion* ]]; then
        answer '"error":{"code":-32022,"message":"Unsupported protocol version"}'
        continue
    fi
    case $line in
        *'"initialize"'* | *'"ping"'*) answer '"result":{}' ;;
        *'"cursor"'*) answer "\"result\":{\"tools\":[${tools%,}]}" ;;
        *tools/list*) answer '"result":{"tools":[],"nextCursor":"2"}' ;;
        *'"count"'*) say $((++count)) ;;
        *'"slow"'*) touch begun; until [[ -e proceed ]]; do sleep 0.02; done; say $((++count)) ;;
        *'"hang"'*) sleep 600 ;;
        *'"crash"'*) echo "bad key $API_TOKEN" >&2; exit 7 ;;
        *'"long"'*) say "$(seq -s ' ' 5000)\\u0000" ;;
        *'"flood"'*) head -c 100000 /dev/zero | tr '\0' x; echo ;;
        *'"refuse"'*) answer '"error":{"code":-32602,"message":"no such city"}' ;;
        *'"secret"'*) say "$API_TOKEN $1 $PWD" ;;
        *'"fetch"'*) git ls-remote http://packages.test/a &> /dev/null; say failed ;;
        *'"curious"'*)
            echo '{"jsonrpc":"2.0","id":1,"method":"roots/list"}'
            read -r reply
            [[ $reply == *-32601* ]] && say declined
            ;;
    esac
done
