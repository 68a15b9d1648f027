import { createRequire } from 'node:module';
import type TypeScript from 'typescript';

/** Required, because an import would have jest scan all 9 MB for the names of its exports. */
export const ts: typeof TypeScript = createRequire(import.meta.url)('typescript');
