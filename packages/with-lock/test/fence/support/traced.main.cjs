// Runs a holder beneath one tracer, and prints what the tracer has seen. Tracers patch `require`, so this is CommonJS.
const { createServer } = require('node:http');

const { tracer, library, redis, prefix, url } = JSON.parse(process.argv[2]);

/** Each starts its tracer, which reports to this process alone, and tells `ended` the text of each span that ends. */
const TRACERS = {
  async 'dd-trace'(ended) {
    const agent = createServer((request, response) =>
      request.resume().on('end', () => response.end('{}')),
    );
    await new Promise((listening) => agent.listen(0, '127.0.0.1', listening).unref());
    Object.assign(process.env, {
      DD_TRACE_AGENT_URL: `http://127.0.0.1:${agent.address().port}`,
      DD_INSTRUMENTATION_TELEMETRY_ENABLED: 'false',
      DD_REMOTE_CONFIGURATION_ENABLED: 'false',
      DD_CRASHTRACKING_ENABLED: 'false',
      DD_DBM_PROPAGATION_MODE: 'full',
    });
    require('dd-trace').init();
    // It says so twice for each query.
    const seen = new Set();
    require('node:diagnostics_channel').subscribe('apm:pg:query:finish', (query) => {
      if (!seen.has(query)) ended(query.originalText);
      seen.add(query);
    });
  },

  OpenTelemetry(ended) {
    const { BasicTracerProvider } = require('@opentelemetry/sdk-trace-base');
    const { PgInstrumentation } = require('@opentelemetry/instrumentation-pg');
    const onEnd = ({ attributes }) => ended(attributes['db.query.text']);
    const provider = new BasicTracerProvider({ spanProcessors: [{ onStart() {}, onEnd }] });
    new PgInstrumentation({ addSqlCommenterCommentToQueries: true }).setTracerProvider(provider);
  },

  Sentry(ended) {
    const Sentry = require('@sentry/node');
    const transport = () => ({ send: async () => ({}), flush: async () => true });
    Sentry.init({ dsn: 'http://key@127.0.0.1/1', transport, tracesSampleRate: 1 }).on(
      'spanEnd',
      (span) => {
        const { attributes, data = attributes } = Sentry.spanToJSON(span);
        ended(data['db.query.text'] ?? data['db.statement']);
      },
    );
    return (work) => Sentry.startSpan({ name: 'request' }, work);
  },
};

async function main() {
  const spans = [];
  const around = (await TRACERS[tracer]((text) => text && spans.push(text))) ?? ((work) => work());
  const pg = require('pg');
  const { NestFactory, RedisLockModule, RedisLockService, fenced } = await import(library);
  const module = RedisLockModule.forRoot({ redis, prefix });
  const app = await NestFactory.createApplicationContext(module, { logger: false });
  const locks = app.get(RedisLockService);
  const pool = new (fenced(pg).Pool)({ connectionString: url });
  const client = await pool.connect();
  const outcomes = [];
  const attempt = (db, text) =>
    db
      .query(text)
      .then(
        ({ command }) => command,
        ({ code }) => code,
      )
      .then((outcome) => outcomes.push(outcome));

  const work = async () => {
    for (const db of [pool, client]) {
      await attempt(db, 'UPDATE wallets SET balance = balance + balance');
      await attempt(db, 'UPDATE nowhere SET balance = balance');
    }
    console.log('overtake me');
    await new Promise((resolve) => process.stdin.once('data', resolve));
    await attempt(client, 'DELETE FROM wallets');
  };
  await around(() => locks.withLock('key', work, { onLost: 'return' }));
  console.log(`result ${JSON.stringify({ outcomes, spans })}`);
}

void main();
