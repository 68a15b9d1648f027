// These use `Symbol.for`, so that the ESM and the CommonJS build agree in an app that loads both.

/** The store of an app's locks. Override it with a `MemoryLockStore` in tests. */
export const LOCK_STORE: unique symbol = Symbol.for('nestjs-with-lock:store');
export const LOCK_OPTIONS: unique symbol = Symbol.for('nestjs-with-lock:options');
export const LOCK_ENGINE: unique symbol = Symbol.for('nestjs-with-lock:engine');
/** The token of the `EngineLink`, and the property that holds it on each object with locked methods. */
export const ENGINE_LINK: unique symbol = Symbol.for('nestjs-with-lock:link');
/** A class with `@Leader` injects this. In an app without the module, Nest's error shows its text. */
export const LEADERS: unique symbol = Symbol.for('nestjs-with-lock:@Leader needs RedisLockModule');
