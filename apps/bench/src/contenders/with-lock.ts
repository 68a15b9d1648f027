import * as library from 'nestjs-with-lock';
import type { Connect } from './contender.js';
import { startApp } from './nest-app.js';

export const connect: Connect = (address) => startApp(library, address, {});

export const connectConfirmed: Connect = (address) =>
  startApp(library, address, { confirmReplicas: 1 });
