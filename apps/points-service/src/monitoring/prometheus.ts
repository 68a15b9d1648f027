import { metrics } from '@opentelemetry/api';
import { PrometheusExporter } from '@opentelemetry/exporter-prometheus';
import { MeterProvider } from '@opentelemetry/sdk-metrics';

export const prometheus = new PrometheusExporter({ preventServerStart: true });

// Set on import, before Nest constructs anything: a meter made earlier would record nothing.
metrics.setGlobalMeterProvider(new MeterProvider({ readers: [prometheus] }));
