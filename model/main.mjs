import { main, ScriptError } from '../scripts/shell.mjs';
import { CHECKS } from './checks.mjs';
import { search } from './spin.mjs';

const SEARCHES_AT_ONCE = 2;

async function check({ model, name, macros, breaks }) {
  // A search that is to fail ends early, so it would not earn back the optimiser's time.
  const { broken, states } = await search(model, macros, { optimise: breaks === undefined });
  const passed = broken === breaks;
  const found = broken ? `breaks ${broken}` : `holds in ${states.toLocaleString('en')} states`;
  console.log(`${passed ? 'ok    ' : 'FAILED'}  ${model}, ${name}: ${found}`);
  return passed;
}

await main(async () => {
  const pending = CHECKS.values();
  let failures = 0;
  const work = async () => {
    for (const next of pending) if (!(await check(next))) failures++;
  };
  await Promise.all(Array.from({ length: SEARCHES_AT_ONCE }, work));
  if (failures > 0) throw new ScriptError(`${failures} of ${CHECKS.length} checks failed.`);
});
