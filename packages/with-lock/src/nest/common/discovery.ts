import { DiscoveryService, type ModulesContainer } from '@nestjs/core';

export type ProviderWrapper = ReturnType<DiscoveryService['getProviders']>[number];

/** Nest's record of each provider and controller of the app. */
export function providersOf(modules: ModulesContainer): ProviderWrapper[] {
  const discovery = new DiscoveryService(modules);
  return [...discovery.getProviders(), ...discovery.getControllers()];
}

/** The prototypes of an object, the most derived first. Any other value has none. */
export function prototypesOf(value: unknown): object[] {
  if (typeof value !== 'object' || value === null) return [];
  const prototype = Object.getPrototypeOf(value) as object | null;
  return prototype ? [prototype, ...prototypesOf(prototype)] : [];
}

/** Whether the name of an object's class, or of one that this extends, matches. */
export function isOfClass(value: unknown, name: RegExp): boolean {
  return prototypesOf(value).some(({ constructor }) => name.test(constructor.name));
}

/** A provider and the objects in its fields, where many apps keep a database client. No getter runs. */
export function withFields(instance: unknown): object[] {
  if (!isObject(instance)) return [];
  // An array may have millions of entries, and is not where an app keeps its client.
  if (Array.isArray(instance) || ArrayBuffer.isView(instance)) return [];
  try {
    const fields = Object.values(Object.getOwnPropertyDescriptors(instance));
    return [instance, ...fields.map(({ value }) => value as unknown).filter(isObject)];
  } catch {
    return [instance];
  }
}

function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}
