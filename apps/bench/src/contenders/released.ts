import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { buildReleased } from '../repository.js';
import type { Connect } from './contender.js';
import { startApp, type Library } from './nest-app.js';

const entry = join(buildReleased(), 'packages/with-lock/dist/esm/index.js');
const library = (await import(pathToFileURL(entry).href)) as Library;

/** As long as the default. With a prefix of its own, it pays for nothing that today's code stores. */
const PREFIX = 'prev:';

export const connect: Connect = (address) => startApp(library, address, { prefix: PREFIX });
