"""The built-in fixers for Java, JavaScript and TypeScript: rule files that ast-grep matches and Jinja renders."""
