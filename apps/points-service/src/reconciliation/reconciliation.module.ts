import { Module } from '@nestjs/common';
import { ReconciliationJob } from './reconciliation.job.js';

@Module({ providers: [ReconciliationJob] })
export class ReconciliationModule {}
