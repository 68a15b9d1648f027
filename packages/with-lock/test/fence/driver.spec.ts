import { describe } from '@jest/globals';
import { callbacks } from './suite/callbacks.js';
import { databases } from './suite/databases.js';
import { faults } from './suite/faults.js';
import { locks } from './suite/locks.js';
import { roles } from './suite/roles.js';
import { scopes } from './suite/scopes.js';
import { sideConnections } from './suite/side-connections.js';
import { statements } from './suite/statements.js';
import { table } from './suite/table.js';
import { tracers } from './suite/tracers.js';
import { transactions } from './suite/transactions.js';
import { FenceStage, ROUTES } from './support/fence-stage.js';

const stage = new FenceStage();

describe.each(ROUTES)('statements, %s', (route) => statements(stage, route));
describe.each(ROUTES)('transactions, %s', (route) => transactions(stage, route));
describe.each(ROUTES)('side connections, %s', (route) => sideConnections(stage, route));
describe('pools, callbacks and pipelines', () => callbacks(stage));
describe('kinds of lock', () => locks(stage));
describe('scopes', () => scopes(stage));
describe('several apps and databases', () => databases(stage));
describe('roles', () => roles(stage));
describe('the table', () => table(stage));
describe('tracers', () => tracers(stage));
describe('faults', () => faults(stage));
