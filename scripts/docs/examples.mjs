import { join } from 'node:path';
import ts from 'typescript';
import { ROOT } from '../shell.mjs';
import { lineAt } from './page.mjs';

const LANGUAGES = ['ts', 'typescript'];

/** Type-checks each TypeScript block that is no excerpt, as a module of its own. */
export function checkExamples(pages) {
  const examples = new Map(
    pages.flatMap(({ path, blocks }) =>
      blocks
        .filter(({ language, source }) => LANGUAGES.includes(language) && !source)
        .map(({ code, line }) => [join(ROOT, `${path}.${line}.ts`), { path, code, line }]),
    ),
  );
  const program = compile(examples);
  return [...examples].flatMap(([file, { path, code, line }]) =>
    ts.getPreEmitDiagnostics(program, program.getSourceFile(file)).map((diagnostic) => ({
      path,
      line: line + lineAt(code, diagnostic.start ?? 0) - 1,
      message: ts.flattenDiagnosticMessageText(diagnostic.messageText, '\n'),
    })),
  );
}

/** The examples are files only to the compiler, which finds their imports as the repository does. */
function compile(examples) {
  const { config } = ts.readConfigFile(join(ROOT, 'tsconfig.base.json'), (file) =>
    ts.sys.readFile(file),
  );
  const options = {
    ...ts.parseJsonConfigFileContent(config, ts.sys, ROOT).options,
    noEmit: true,
    noUnusedLocals: false,
  };
  const host = ts.createCompilerHost(options);
  host.getCurrentDirectory = () => ROOT;
  host.readFile = (file) => examples.get(file)?.code ?? ts.sys.readFile(file);
  return ts.createProgram([...examples.keys()], options, host);
}
