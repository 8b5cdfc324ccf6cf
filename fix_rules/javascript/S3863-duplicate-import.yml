title: Merge the named imports from one module
language: javascript
rules: S3863
fixes:
  - match: {kind: import_statement}
    flag: "[node, node.source]"
    let:
      statements: node.parent.children | selectattr('kind', '==', 'import_statement') | selectattr('source.text', '==', node.source.text) | list
      lists: statements | map(attribute='children.0.children.0') | list
    when:
      - statements | length == 2 and statements | select('matching', 'import \\{.+\\} from .+') | list == statements
      - lists | join | length < 70 and not has_adjacent_comment(statements[1])
    insert_after:
      lists[0].children[-1]: ", {{ lists[1].children | join(', ') }}"
    delete: statements[1]
examples:
  - before: "import { a } from «'./x'»;\nimport { b, c } from './x';\ng(a, b, c);\n"
    after: "import { a, b, c } from './x';\ng(a, b, c);\n"
  - before: "import { a } from «'./x'»;\nimport type { B } from './x';\n"
