import { importReleased } from '../repository.js';
import type { Connect } from './contender.js';
import { startApp, type Library } from './nest-app.js';

const library = await importReleased<Library>('index.js');

/** As long as the default. With a prefix of its own, it pays for nothing that today's code stores. */
const PREFIX = 'prev:';

export const connect: Connect = (address) => startApp(library, address, { prefix: PREFIX });
