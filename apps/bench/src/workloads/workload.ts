import type { ContenderName } from '../contenders/contenders.js';
import type { Options } from '../options.js';
import type { Section } from '../report/section.js';

export interface Workload {
  readonly name: string;
  readonly title: string;
  /** Those that run unless `--contenders` names others. */
  readonly contenders: readonly ContenderName[];
  run(options: Options): Promise<Section>;
}
