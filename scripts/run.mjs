// Behind `npm start`, `test`, `test:deep`, `test:matrix`, `demo`, `bench`, `chaos` and `model`. Each
// does all of its own set-up, so nothing imported here may need an npm package.
import { runDeep } from './deep.mjs';
import { runMatrix } from './matrix/matrix.mjs';
import { build, buildForTests, entryOf } from './setup/builds.mjs';
import { installDependencies } from './setup/dependencies.mjs';
import { buildLua } from './setup/lua.mjs';
import { generatePrismaClients } from './setup/prisma.mjs';
import { installPrograms } from './setup/programs.mjs';
import { main, ON_NEW_REDIS, run, ScriptError } from './shell.mjs';
import { startSample } from './start-sample.mjs';

const BENCH_PEERS = 'apps/bench';

const COMMANDS = {
  async start() {
    await installPrograms([
      ...(process.env.REDIS_URL ? [] : ['Redis']),
      ...(process.env.DATABASE_URL ? [] : ['PostgreSQL']),
    ]);
    await build('points-service');
    await startSample();
  },

  async test(args) {
    await installDependencies(BENCH_PEERS);
    await installPrograms(['Redis', 'PostgreSQL', 'PgBouncer', 'MariaDB', 'OpenSSL']);
    await Promise.all([generatePrismaClients(), buildForTests()]);
    await run('npm', ['run', '--silent', 'jest', '--', ...args, '--ignoreProjects=runs']);
  },

  deep: runDeep,

  async matrix(args) {
    await installPrograms(['Redis', 'OpenSSL']);
    await runMatrix(args);
  },

  demo: (args) => runApp('demo', args, ['points-service']),

  async bench(args) {
    await installDependencies(BENCH_PEERS);
    await runApp('bench', args, []);
  },

  chaos: (args) => runApp('chaos', args, []),

  async model() {
    await installPrograms(['Spin', 'GCC']);
    await run(process.execPath, ['model/main.mjs']);
  },
};

async function runApp(app, args, appsItStarts) {
  await installPrograms(['Redis', 'PostgreSQL']);
  await build(...appsItStarts, app);
  await run(process.execPath, [entryOf(app), ...args], {
    env: { ...process.env, ...ON_NEW_REDIS },
  });
}

await main(async () => {
  const [command, ...args] = process.argv.slice(2);
  if (!Object.hasOwn(COMMANDS, command)) {
    throw new ScriptError(`Usage: run.mjs <${Object.keys(COMMANDS).join('|')}> [arguments]`, 2);
  }
  await installDependencies('.');
  buildLua();
  await COMMANDS[command](args);
});
