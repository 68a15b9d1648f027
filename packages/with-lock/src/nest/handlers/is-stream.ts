import { isObservable, type Observable } from 'rxjs';

/** rxjs's `isObservable`, for a user's result: a Proxy may throw for a property that it lacks. */
export function isStream(value: unknown): value is Observable<unknown> {
  try {
    return isObservable(value);
  } catch {
    return false;
  }
}

/** An Observable starts its work when it is subscribed to, which would be after the release. */
export function refuseObservable(
  result: unknown,
  subject: string,
  advice: string,
): Error | undefined {
  if (!isStream(result)) return undefined;
  return new TypeError(
    `${subject} gave an Observable, which would run after the lock is released. ${advice}`,
  );
}
