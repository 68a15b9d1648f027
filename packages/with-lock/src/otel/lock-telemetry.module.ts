import { Module } from '@nestjs/common';
import { LockTelemetry } from './lock-telemetry.js';

/** Reports the app's locks to OpenTelemetry. Set the global providers before the app initialises. */
@Module({ providers: [LockTelemetry] })
export class LockTelemetryModule {}
