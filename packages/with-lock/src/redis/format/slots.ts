export const SLOTS = 16_384;

const CRC16_POLYNOMIAL = 0x1021;
const CRC16_OF_BYTE = Uint16Array.from({ length: 256 }, (_, byte) => {
  let crc = byte << 8;
  for (let bit = 0; bit < 8; bit++) crc = crc & 0x8000 ? (crc << 1) ^ CRC16_POLYNOMIAL : crc << 1;
  return crc;
});

/** A key's Cluster slot. The `cluster-key-slot` package gets keys such as `a{}b}` wrong. */
export function slotOf(key: string): number {
  const open = key.indexOf('{');
  const close = open === -1 ? -1 : key.indexOf('}', open);
  const text = close > open + 1 ? key.slice(open + 1, close) : key;
  // One character for each byte. Most keys are ASCII, and need no buffer for that.
  const isAscii = Buffer.byteLength(text) === text.length;
  const bytes = isAscii ? text : Buffer.from(text).toString('latin1');
  let crc = 0;
  for (let at = 0; at < bytes.length; at++)
    crc = ((crc & 0xff) << 8) ^ (CRC16_OF_BYTE[(crc >> 8) ^ bytes.charCodeAt(at)] as number);
  return crc % SLOTS;
}

const tags = new Map<number, string>();
let numbersTried = 0;

/** The lowest base-36 number that hashes to the slot. */
export function tagOf(slot: number): string {
  while (!tags.has(slot)) {
    const tag = (numbersTried++).toString(36);
    const tagged = slotOf(tag);
    if (!tags.has(tagged)) tags.set(tagged, tag);
  }
  return tags.get(slot) as string;
}
