import { fileURLToPath } from 'node:url';
import { startNodeProcess } from '@app/dev-servers';
import { beforeAll, expect, it } from '@jest/globals';
import { bundle } from '../../support/bundle.js';
import { sourceOf } from '../../support/target.js';
import type { FenceStage } from '../support/fence-stage.js';

const PROGRAM = fileURLToPath(new URL('../support/traced.main.cjs', import.meta.url));

export function tracers(stage: FenceStage): void {
  let library: string;
  beforeAll(async () => void (library = await bundle('fence/support/library.main')));

  it.each(['dd-trace', 'OpenTelemetry', 'Sentry'])(
    'runs and fences beneath %s, which ends a span for each query of the app, and has none of ours',
    async (tracer) => {
      const redis = sourceOf(stage.topology.target());
      const settings = { tracer, library, redis, prefix: stage.prefix, url: stage.url() };
      const holder = startNodeProcess(PROGRAM, { args: [JSON.stringify(settings)] });
      stage.afterTest(() => holder.stop('SIGKILL'));
      await holder.waitForOutput(/overtake me/);
      await stage.overtake();
      holder.child.stdin!.write('done\n');
      await holder.waitForOutput(/result .*\n/);

      const { outcomes, spans } = JSON.parse(/result (.*)/.exec(holder.output)![1]!);
      expect(outcomes).toEqual(['UPDATE', '42P01', 'UPDATE', '42P01', 'LOCK_LOST']);
      const beginnings = [
        'UPDATE wallets',
        'UPDATE nowhere',
        'UPDATE wallets',
        'UPDATE nowhere',
        'DELETE FROM',
      ];
      expect(
        spans.filter(
          (text: string) =>
            /^[A-Z]+ /.test(text) && !/^(EVAL|SUBSCRIBE|CLIENT|HELLO|INFO)/.test(text),
        ),
      ).toEqual(beginnings.map((text) => expect.stringContaining(text)));
    },
  );
}
