title: Import a Node.js module with the node prefix
language: javascript
rules: S7772
fixes:
  # A bundler may replace other modules, such as `buffer` or `path`, for the browser.
  - match: {kind: string, regex: "^.(fs|fs/promises|child_process|net|tls|readline|worker_threads|cluster|module).$"}
    replace:
      node: "{{ node.text[0] }}node:{{ node.text[1:] }}"
examples:
  - before: "import fs from «'fs'»;\nfs.rmSync(a);"
    after: "import fs from 'node:fs';\nfs.rmSync(a);"
  - before: "import { Buffer } from «'buffer'»;"
