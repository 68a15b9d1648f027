import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { format, resolveConfig } from 'prettier';
import { inRepository } from '../repository.js';
import { drawChart } from './chart.js';
import { markdownTable } from './format.js';
import { fillMarkers, sectionText, targetsTable } from './markdown.js';
import type { NamedSection } from './section.js';
import { sizingTable } from './sizing.js';

/** Rewrites every figure and chart of docs/performance.md, and leaves its prose alone. */
export async function writeDocs(machine: string, sections: readonly NamedSection[]): Promise<void> {
  const blocks: Record<string, string> = {
    machine,
    targets: targetsTable(sections),
    sizing: markdownTable(sizingTable(sections)),
  };
  await mkdir(inRepository('docs/images'), { recursive: true });
  for (const section of sections) {
    const { name, title, bars } = section;
    blocks[name] = sectionText(section);
    if (!bars) continue;
    const image = `images/bench-${name}.svg`;
    await writeFile(inRepository(`docs/${image}`), drawChart(title, bars));
    blocks[name] = `![Locks a second. ${title}](${image})\n\n${blocks[name]}`;
  }

  const filepath = inRepository('docs/performance.md');
  const page = fillMarkers(await readFile(filepath, 'utf8'), blocks);
  await writeFile(filepath, await format(page, { ...(await resolveConfig(filepath)), filepath }));
}
