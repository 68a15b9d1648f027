import { randomBytes } from 'node:crypto';
import { entryOf, loadDevServers } from './setup/builds.mjs';
import { databaseDirectory } from './setup/database-directory.mjs';
import { ON_NEW_REDIS, ScriptError } from './shell.mjs';

const BOOT_TIMEOUT = 120_000;

/** Runs the sample, and the servers that the environment does not name, until a signal comes. */
export async function startSample() {
  const interrupted = nextSignal();
  const running = [];
  try {
    const env = await startMissingServers(running);
    const { startNodeProcess } = await loadDevServers();
    const app = startNodeProcess(entryOf('points-service'), {
      env: { ...(env.REDIS_URL && ON_NEW_REDIS), ...env },
    });
    running.push(app);
    app.child.stdout.pipe(process.stdout);
    app.child.stderr.pipe(process.stderr);

    // If it never listens, it has printed why.
    app
      .waitForOutput(/listening on (http:\/\/[\w.:[\]-]+)/i, BOOT_TIMEOUT)
      .then(([, address]) => printWelcome(address, env), ignore);
    const exitCode = await Promise.race([app.exited, interrupted.then(() => 0)]);
    if (exitCode !== 0) throw new ScriptError('The points service has failed.', exitCode ?? 1);
  } finally {
    // The service goes first, so that it can finish its requests and release its locks.
    for (const part of running.toReversed()) await part.stop();
  }
}

/** Adds each server to `running` as it starts, and gives the variables that name them. */
async function startMissingServers(running) {
  const { startPostgres, startRedis } = await loadDevServers();
  const env = {};
  if (!process.env.DATABASE_URL) {
    const dataDir = await databaseDirectory();
    const postgres = await startPostgres({ dataDir }).catch(explain);
    running.push(postgres);
    env.DATABASE_URL = postgres.url;
    console.log(`PostgreSQL keeps the sample's data in ${dataDir}.`);
  }
  if (!process.env.REDIS_URL) {
    // It holds only locks, which mean nothing once the service has stopped, so it saves nothing.
    const redis = await startRedis({ password: randomBytes(16).toString('hex') }).catch(explain);
    running.push(redis);
    env.REDIS_URL = redis.url;
  }
  return env;
}

function printWelcome(address, env) {
  const variables = Object.entries(env).map(([name, url]) => `  ${name}=${url}\n`);
  console.log(`
The points service is at ${address}. Try:

  curl ${address}/users/ada/points/earn -H 'content-type: application/json' -d '{"amount":10}'
`);
  if (variables.length > 0) console.log(`Its private servers:\n\n${variables.join('')}`);
  console.log('Ctrl-C stops everything.\n');
}

/** The listeners stay, since one Ctrl-C comes twice: from the terminal, and passed on by npm. */
function nextSignal() {
  return new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, resolve);
  });
}

function explain(error) {
  throw new ScriptError(`A private server could not start. ${error.message}`);
}

function ignore() {}
