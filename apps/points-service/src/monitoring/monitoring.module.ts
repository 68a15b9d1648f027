import { Module } from '@nestjs/common';
import { TerminusModule } from '@nestjs/terminus';
import { LockHealthIndicator } from 'nestjs-with-lock/health';
import { LockTelemetryModule } from 'nestjs-with-lock/otel';
import { MonitoringController } from './monitoring.controller.js';

@Module({
  imports: [TerminusModule, LockTelemetryModule],
  controllers: [MonitoringController],
  providers: [LockHealthIndicator],
})
export class MonitoringModule {}
