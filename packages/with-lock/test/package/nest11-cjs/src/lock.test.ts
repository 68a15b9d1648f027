import { scenarios } from './scenarios.js';

declare function test(name: string, body: () => Promise<void>, timeout: number): void;

for (const [name, scenario] of Object.entries(scenarios)) test(name, scenario, 30_000);
