import ts from 'typescript';

const printer = ts.createPrinter({ removeComments: true });

/** Adds to each entry point its `api`: what its `declarations` file offers to users, as text. */
export function describeEntryPoints(entryPoints) {
  const files = entryPoints.map(({ declarations }) => declarations);
  const program = ts.createProgram(files, { module: ts.ModuleKind.NodeNext });
  const checker = program.getTypeChecker();
  const exportsOf = (file) =>
    checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)));
  const resolve = (symbol) =>
    symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
  const exported = new Set(files.flatMap(exportsOf).map(resolve));

  /** A type that no entry point exports is public all the same if a public signature names it. */
  function collectUnexportedTypes(node, found) {
    const symbol = ts.isIdentifier(node) && checker.getSymbolAtLocation(node);
    const type = symbol && resolve(symbol);
    if (type && !exported.has(type) && isOwnType(type, program)) found.add(type);
    ts.forEachChild(node, (child) => collectUnexportedTypes(child, found));
  }

  function describe(file) {
    const names = new Map(exportsOf(file).map((symbol) => [resolve(symbol), symbol.name]));
    // A Set's iterator also visits what is added on the way.
    const symbols = new Set(names.keys());
    for (const symbol of symbols) {
      for (const node of declarationsOf(symbol)) collectUnexportedTypes(node, symbols);
    }
    return [...symbols]
      .map((symbol) => ({ symbol, title: names.get(symbol) ?? `${symbol.name} (not exported)` }))
      .sort((a, b) => a.title.localeCompare(b.title, 'en'))
      .map(({ symbol, title }) => `// ${title}\n${print(symbol)}\n`)
      .join('\n');
  }

  return entryPoints.map((entry) => ({ ...entry, api: describe(entry.declarations) }));
}

function isOwnType(symbol, program) {
  const file = symbol.declarations?.[0].getSourceFile();
  return (
    symbol.flags & (ts.SymbolFlags.Interface | ts.SymbolFlags.TypeAlias) &&
    !program.isSourceFileFromExternalLibrary(file) &&
    !program.isSourceFileDefaultLibrary(file)
  );
}

function declarationsOf(symbol) {
  return symbol.declarations.map((node) => (ts.isClassDeclaration(node) ? publicPart(node) : node));
}

function publicPart(node) {
  const isPublic = (member) =>
    !(ts.getCombinedModifierFlags(member) & ts.ModifierFlags.NonPublicAccessibilityModifier) &&
    !(member.name && ts.isPrivateIdentifier(member.name));
  const { modifiers, name, typeParameters, heritageClauses, members } = node;
  const parts = [modifiers, name, typeParameters, heritageClauses, members.filter(isPublic)];
  return ts.factory.updateClassDeclaration(node, ...parts);
}

function print(symbol) {
  const file = symbol.declarations[0].getSourceFile();
  const keyword = symbol.flags & ts.SymbolFlags.Variable ? 'const ' : '';
  return declarationsOf(symbol)
    .map((node) => printer.printNode(ts.EmitHint.Unspecified, node, file))
    .map((text) => text.replace(/^(export )?(declare )?/, keyword))
    .join('\n');
}
