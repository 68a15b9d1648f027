import type { ClassBody, Expression, MethodDefinition, Pattern, Property } from 'acorn';
import { parseExpressionAt } from 'acorn';

/** A name that a method's parameter list declares, also one inside a destructuring. */
export interface Binding {
  readonly name: string;
  /** The property names that lead to its value, starting at the array of arguments. */
  readonly path: readonly string[];
  /** Why its value can't be read from the arguments alone. */
  readonly obstacle?: 'has a default value' | 'is a rest parameter' | 'has a computed name';
}

export interface Signature {
  readonly bindings: readonly Binding[];
  /** How many arguments it declares. `Infinity` with a rest parameter. */
  readonly arity: number;
}

const signaturesByClass = new WeakMap<object, ReadonlyMap<string, Signature>>();

/**
 * Reads a method's parameters from the source of its class, which still has them after another
 * decorator has wrapped the method. Gives nothing for a method that is not in that source.
 */
export function signatureOf(owner: object, method: string | symbol): Signature | undefined {
  const signatures =
    signaturesByClass.get(owner) ?? readSignatures(Function.prototype.toString.call(owner));
  signaturesByClass.set(owner, signatures);
  return typeof method === 'string' ? signatures.get(method) : undefined;
}

/** The signatures of a class's instance methods, by name. */
export function readSignatures(classSource: string): Map<string, Signature> {
  const signatures = new Map<string, Signature>();
  for (const member of membersOf(classSource)) {
    if (member.type !== 'MethodDefinition' || member.kind !== 'method' || member.static) continue;
    const name = nameOf(member);
    if (name === undefined) continue;
    const { params } = member.value;
    signatures.set(name, {
      bindings: params.flatMap((param, index) => bindingsOf(param, [String(index)], undefined)),
      arity: params.at(-1)?.type === 'RestElement' ? Infinity : params.length,
    });
  }
  return signatures;
}

function membersOf(classSource: string): ClassBody['body'] {
  try {
    const node = parseExpressionAt(classSource, 0, {
      ecmaVersion: 'latest',
      // The class was cut out of a module, and may use what was around it.
      allowImportExportEverywhere: true,
      allowAwaitOutsideFunction: true,
      checkPrivateFields: false,
    });
    return node.type === 'ClassExpression' ? node.body.body : [];
  } catch {
    // Bytecode has no source, and Node may know newer syntax than acorn. Placeholders such as `<0>`
    // still work then.
    return [];
  }
}

function bindingsOf(pattern: Pattern, path: string[], obstacle: Binding['obstacle']): Binding[] {
  switch (pattern.type) {
    case 'Identifier':
      return [{ name: pattern.name, path, obstacle }];
    case 'AssignmentPattern': {
      // The default in `{ id } = {}` is harmless, since it gives `id` no value.
      const harmless = pattern.left.type === 'ObjectPattern' && isEmptyObject(pattern.right);
      return bindingsOf(pattern.left, path, harmless ? obstacle : 'has a default value');
    }
    case 'RestElement':
      return bindingsOf(pattern.argument, path, 'is a rest parameter');
    case 'ArrayPattern':
      return pattern.elements.flatMap((element, index) =>
        element ? bindingsOf(element, [...path, String(index)], obstacle) : [],
      );
    case 'ObjectPattern':
      return pattern.properties.flatMap((property) => {
        if (property.type === 'RestElement') return bindingsOf(property, path, obstacle);
        const name = nameOf(property);
        return name === undefined
          ? bindingsOf(property.value, path, 'has a computed name')
          : bindingsOf(property.value, [...path, name], obstacle);
      });
    default:
      return [];
  }
}

function nameOf({
  key,
  computed,
}: Pick<MethodDefinition | Property, 'key' | 'computed'>): string | undefined {
  if (key.type === 'Literal') return String(key.value);
  return key.type === 'Identifier' && !computed ? key.name : undefined;
}

function isEmptyObject(expression: Expression): boolean {
  return expression.type === 'ObjectExpression' && expression.properties.length === 0;
}
