import { markdownTable, outcome } from './format.js';
import type { NamedSection, Section } from './section.js';

export function sectionText({ table, notes }: Section): string {
  return [markdownTable(table), ...notes].join('\n\n');
}

export function targetsTable(sections: readonly NamedSection[]): string {
  const rows = sections.flatMap(({ title, verdicts }) =>
    verdicts.map((verdict, index) => [
      index === 0 ? title : '',
      verdict.target,
      verdict.measured,
      outcome(verdict),
    ]),
  );
  return markdownTable([['workload', 'target', 'measured', 'outcome'], ...rows]);
}

/** Replaces what stands between `<!-- bench:name -->` and `<!-- /bench:name -->`, for each name. */
export function fillMarkers(page: string, blocks: Readonly<Record<string, string>>): string {
  return Object.entries(blocks).reduce((text, [name, block]) => {
    const opening = `<!-- bench:${name} -->`;
    const closing = `<!-- /bench:${name} -->`;
    const start = text.indexOf(opening);
    const end = text.indexOf(closing, start);
    if (start < 0 || end < 0) throw new Error(`The page lacks ${opening} or ${closing}`);
    return `${text.slice(0, start)}${opening}\n\n${block}\n\n${text.slice(end)}`;
  }, page);
}
