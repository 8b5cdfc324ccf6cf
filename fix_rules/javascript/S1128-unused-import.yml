title: Remove an unused import
language: javascript
rules: S1128
fixes:
  # Only TypeScript drops an import statement whose names are unused. In JavaScript it has side effects.
  - match: {kind: import_specifier}
    flag: node.alias or node.name
    let:
      statement: node.get_ancestor('import_statement')
      is_last: node.parent.children == [node]
    when:
      - file.identifiers[flagged.text] | length == 1
      - flagged.text not in ('h', 'jsx', 'createElement', 'Fragment') or file.grammar == 'typescript'
      - not is_last or node.parent.parent.children | length > 1 or file.grammar != 'javascript'
    delete: node if not is_last else node.parent if node.parent.parent.children | length > 1 else statement
  - match: {kind: identifier, inside: {any: [{kind: import_clause}, {kind: namespace_import}]}}
    let:
      clause: node.get_ancestor('import_clause')
    # JSX may compile to calls on an import that the source does not mention.
    when: file.identifiers[node.text] | length == 1 and file.grammar == 'typescript' and clause.children | length == 1
    delete: clause.parent
examples:
  - before: "import { «a», b } from './x';\nb();\n"
    after: "import { b } from './x';\nb();\n"
  - before: "import {\n  b,\n  «a»\n} from './x';\nb();\n"
    after: "import {\n  b\n} from './x';\nb();\n"
  - before: "import { «a» } from './x';\nexport const b = 1;\n"
    after: "export const b = 1;\n"
  - before: "import «fs» from 'node:fs';\nexport const b = 1;\n"
    after: "export const b = 1;\n"
  - path: example.js
    before: "import { «a» } from './register.js';\n"
  - path: example.tsx
    before: "import { «h», render } from 'preact';\nrender(<Title />);\n"
