"""Maps an issue's rule to the equivalent ESLint rule."""

import re

from orchestrator.domain.issues import Issue

# Sonar's rules that are ESLint's core rules with a fix. They run even if the project's configuration omits them.
SONAR_CORE_RULES = {
    "S121": "curly",
    "S1440": "eqeqeq",
    "S3353": "prefer-const",
    "S3498": "object-shorthand",
    "S3504": "no-var",
    "S3512": "prefer-template",
    "S6509": "no-extra-boolean-cast",
    "S6637": "no-extra-bind",
    "S6644": "no-unneeded-ternary",
    "S6645": "no-undef-init",
    "S6650": "no-useless-rename",
    "S6660": "no-lonely-if",
    "S6661": "prefer-object-spread",
}
# Sonar's rules that are a plugin's rules. They run only if the project's configuration enables them.
_SONAR_PLUGIN_RULES = {
    "S2933": "@typescript-eslint/prefer-readonly",
    "S3257": "@typescript-eslint/no-inferrable-types",
    "S3863": "import/no-duplicates",
    "S4157": "@typescript-eslint/no-unnecessary-type-arguments",
    "S4325": "@typescript-eslint/no-unnecessary-type-assertion",
    "S6557": "@typescript-eslint/prefer-string-starts-ends-with",
    "S6565": "@typescript-eslint/prefer-return-this-type",
    "S6582": "@typescript-eslint/prefer-optional-chain",
    "S6590": "@typescript-eslint/prefer-as-const",
    "S6598": "@typescript-eslint/prefer-function-type",
    "S6747": "react/no-unknown-property",
    "S6749": "react/jsx-no-useless-fragment",
}
_SONAR_KEY = re.compile(r"(?:javascript|typescript):(S\d+)")
_ESLINT_KEY = re.compile(r"(?:external_eslint_repo:)?([a-z@][\w/@-]*)")
_SUFFIXES = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue")


def get_eslint_rule(issue: Issue) -> str | None:
    """Return the ESLint rule that may report `issue`. Other linters' keys have the same format as ESLint's own."""
    if not issue.path.endswith(_SUFFIXES):
        return None
    if key_match := _SONAR_KEY.fullmatch(issue.rule):
        return SONAR_CORE_RULES.get(key_match[1]) or _SONAR_PLUGIN_RULES.get(key_match[1])
    key_match = _ESLINT_KEY.fullmatch(issue.rule)
    return key_match[1] if key_match else None


def is_sonar_issue(issue: Issue) -> bool:
    return _SONAR_KEY.fullmatch(issue.rule) is not None
