import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ROOT } from '../shell.mjs';
import { lineAt, readPage } from './page.mjs';

const LINK = /(?:\]\(|^\[[^\]^]+\]: +|\b(?:src|href)=")([^\s)"]+)/gm;
const INLINE_CODE = /`[^`\n]*`/g;
const HEADING = /^#+ +(.+)$/gm;

/** Each relative link must name a file that exists and, after `#`, a heading that the page has. */
export function checkLinks({ path, prose }) {
  const text = prose.replace(INLINE_CODE, '');
  return [...text.matchAll(LINK)]
    .filter(([, target]) => !URL.canParse(target) && !leadsSomewhere(target, path))
    .map(({ 1: target, index }) => ({
      path,
      line: lineAt(text, index),
      message: `The link to ${target} leads nowhere.`,
    }));
}

function leadsSomewhere(target, from) {
  const [file, anchor] = target.split('#').map(decodeURIComponent);
  const path = file === '' ? from : join(dirname(from), file);
  if (!existsSync(join(ROOT, path))) return false;
  return !anchor || !path.endsWith('.md') || anchorsOf(readPage(path)).has(anchor);
}

/** As GitHub makes them: a repeated heading gets a number. */
function anchorsOf({ prose }) {
  const anchors = new Set();
  for (const [, heading] of prose.matchAll(HEADING)) {
    const slug = heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-');
    let anchor = slug;
    for (let repeat = 1; anchors.has(anchor); repeat++) anchor = `${slug}-${repeat}`;
    anchors.add(anchor);
  }
  return anchors;
}
