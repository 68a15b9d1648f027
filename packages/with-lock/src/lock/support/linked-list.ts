/** Something that stands in one list at a time, and carries the links itself. */
export interface Linked<T> {
  previous: T | undefined;
  next: T | undefined;
}

/**
 * Items in order of arrival, any of which can leave in constant time. A `Set` would do, but V8
 * links each table that a Set outgrows to the next, and so keeps removed items until a full GC.
 */
export class LinkedList<T extends Linked<T>> {
  first: T | undefined = undefined;
  last: T | undefined = undefined;
  size = 0;

  has(item: T): boolean {
    return item === this.first || item.previous !== undefined;
  }

  /** @param next The item that it goes before. By default it goes last. */
  add(item: T, next?: T): void {
    const previous = next ? next.previous : this.last;
    item.previous = previous;
    item.next = next;
    if (previous) previous.next = item;
    else this.first = item;
    if (next) next.previous = item;
    else this.last = item;
    this.size++;
  }

  /** Returns whether it was there. */
  remove(item: T): boolean {
    if (!this.has(item)) return false;
    if (item.previous) item.previous.next = item.next;
    else this.first = item.next;
    if (item.next) item.next.previous = item.previous;
    else this.last = item.previous;
    item.previous = item.next = undefined;
    this.size--;
    return true;
  }

  takeAll(): T[] {
    const items = this.toArray();
    for (const item of items) this.remove(item);
    return items;
  }

  toArray(): T[] {
    const items: T[] = [];
    for (let item = this.first; item; item = item.next) items.push(item);
    return items;
  }
}
