/** The line that each boot logs, which only the tests of the ORMs look at. */
export function isBootReport(message: unknown): boolean {
  return String(message).startsWith('Databases');
}
