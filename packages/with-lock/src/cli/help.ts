export const HELP = `Usage: nestjs-with-lock <command> [options]

Commands
  list [pattern]     The held locks whose keys match a glob, such as 'balance:*'.
  show <key>         Who holds a key, in which method, since when, and how many wait.
  release <key>      Takes a key from its holder, who is told, but whose work may go on.
  check              Tries the server as an app would, on keys of its own, and says what is weak.

Options
  --url <url>        redis[s]://[[user]:password@]host[:port][/db] of a Redis, of any Cluster
                     node or of a Sentinel. Repeat it to name spares. Default: $REDIS_URL.
  --prefix <text>    The client's keyPrefix, then the module's prefix. Default: lock:
  --json             Prints JSON.
  --escaped          The key or pattern is written as tables and logs show it: '"a\\nb"'.
  --master <name>    Which primary, if the Sentinel watches several.
  --tls-ca <file>    The authority to trust for a rediss:// URL.
  --tls-cert <file>  A client certificate, with
  --tls-key <file>   its private key.
  --tls-servername <name>
                     The name in the server's certificate, if it is not the URL's host.
  --timeout <time>   How long to wait for each answer, in ms or with a unit. Default: 5s.
                     A holder has a fifth of it.
  --confirm-replicas <count>
                     For check: the app's confirmReplicas. Default: 0.
  -h, --help         Prints this text.

A Sentinel that asks for a password gets $REDIS_SENTINEL_PASSWORD, or else the URL's.

Exit codes
  0  Done.
  1  The key is not held, or check found a weakened promise.
  2  The command is wrong.
  3  Redis could not be reached, or refused, or a check failed.
`;
