// All that compiles or checks the library runs this first.
import { buildLua } from './setup/lua.mjs';
import { main } from './shell.mjs';

await main(buildLua);
