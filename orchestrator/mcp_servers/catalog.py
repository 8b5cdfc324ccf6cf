"""Exposes plain functions as MCP tools, prompts and resources.

A handler takes a context object and one `Arguments` model. Its docstring is the description that the agent reads.
"""

import inspect
import json
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, get_type_hints

import anyio
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from orchestrator.errors import SonarError, UsageError
from orchestrator.executable import rewrite_hints
from orchestrator.redaction import redact, redact_json

log = logging.getLogger(__name__)

Handler = Callable[[Any, Any], Any]
READ_ONLY = types.ToolAnnotations(read_only_hint=True, destructive_hint=False, idempotent_hint=True)


class Arguments(BaseModel):
    # Unknown arguments are errors: ignoring a misspelled filter would return plausible but wrong results.
    model_config = ConfigDict(
        alias_generator=to_camel,
        extra="forbid",
        coerce_numbers_to_str=True,
        str_strip_whitespace=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_blank_values(cls, raw_arguments: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in raw_arguments.items() if value is not None and str(value).strip()}


class _CompactSchemaGenerator(GenerateJsonSchema):
    """Omits titles, empty defaults and null types, because each schema costs tokens in every conversation."""

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        is_empty_default = schema.get("default") in (None, "", [], ())
        return self.generate_inner(schema["schema"]) if is_empty_default else super().default_schema(schema)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        json_schema = super().model_schema(schema)
        return {key: value for key, value in json_schema.items() if key not in ("title", "description")}


@dataclass(frozen=True)
class Endpoint:
    """A tool or a prompt, with the function that handles it."""

    name: str
    handler: Handler
    annotations: types.ToolAnnotations = field(default_factory=lambda: READ_ONLY)
    disabled_arguments: tuple[str, ...] = ()

    @property
    def argument_model(self) -> type[Arguments]:
        _, parameter_name = inspect.signature(self.handler).parameters
        model: type[Arguments] = get_type_hints(self.handler)[parameter_name]
        return model

    def call_handler(self, context: object, raw_arguments: dict[str, Any] | None) -> Any:
        if disabled_names := [
            argument_name for argument_name in self.disabled_arguments if argument_name in (raw_arguments or {})
        ]:
            raise UsageError(f"{disabled_names[0]} is disabled on this server. Omit it.")
        try:
            arguments = self.argument_model.model_validate(raw_arguments or {})
        except ValidationError as error:
            raise UsageError("; ".join(map(self._format_validation_error, error.errors()))) from None
        return self.handler(context, arguments)

    def to_tool(self, *, output_schema: bool) -> types.Tool:
        result_model = get_type_hints(self.handler)["return"]
        input_schema = self.argument_model.model_json_schema(schema_generator=_CompactSchemaGenerator)
        for argument_name in self.disabled_arguments:
            input_schema["properties"].pop(argument_name, None)
        return types.Tool(
            name=self.name,
            description=inspect.getdoc(self.handler),
            input_schema=input_schema,
            output_schema=result_model.model_json_schema(schema_generator=_CompactSchemaGenerator, mode="serialization")
            if output_schema
            else None,
            annotations=self.annotations,
        )

    def to_prompt(self) -> types.Prompt:
        arguments = [
            types.PromptArgument(
                name=to_camel(name), description=field_info.description, required=field_info.is_required()
            )
            for name, field_info in self.argument_model.model_fields.items()
        ]
        return types.Prompt(name=self.name, description=inspect.getdoc(self.handler), arguments=arguments)

    def _format_validation_error(self, error_details: Any) -> str:
        argument_name = ".".join(map(str, error_details["loc"]))
        if error_details["type"] == "missing":
            return f"{argument_name} is required"
        if error_details["type"] == "extra_forbidden":
            known_names = ", ".join(map(to_camel, self.argument_model.model_fields)) or "none"
            return f"{self.name} has no argument {argument_name} (it has: {known_names})"
        return f"{argument_name}: {error_details['msg'].removeprefix('Value error, ')}".removeprefix(": ")


@dataclass(frozen=True, kw_only=True)
class Resource(Endpoint):
    """An MCP resource. `name` is its URI, and clients list it as `display_name`."""

    display_name: str


@dataclass(frozen=True, kw_only=True)
class Catalog:
    name: str
    instructions: str
    context: object
    tools: Sequence[Endpoint]
    prompts: Sequence[Endpoint] = ()
    resources: Sequence[Resource] = ()
    has_output_schemas: bool = True

    def create_server(self) -> Server[Any]:
        return Server(
            self.name,
            version="0.1.0",
            instructions=self.instructions,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_list_prompts=self._list_prompts,
            on_get_prompt=self._get_prompt,
            on_list_resources=self._list_resources,
            on_read_resource=self._read_resource,
        )

    async def _list_tools(self, *_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[tool.to_tool(output_schema=self.has_output_schemas) for tool in self.tools])

    async def _call_tool(self, _: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            result = await self._call_endpoint(self.tools, params.name, params.arguments)
        except MCPError as error:
            return types.CallToolResult(content=[types.TextContent(text=error.message)], is_error=True)
        document, json_text = _serialize_result(result)
        return types.CallToolResult(
            content=[types.TextContent(text=json_text)],
            structured_content=document,
            is_error=getattr(result, "is_failure", False),
        )

    async def _list_prompts(self, *_: object) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=[prompt.to_prompt() for prompt in self.prompts])

    async def _get_prompt(self, _: object, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        prompt_text = await self._call_endpoint(self.prompts, params.name, params.arguments)
        message = types.PromptMessage(role="user", content=types.TextContent(text=redact(prompt_text)))
        return types.GetPromptResult(messages=[message])

    async def _list_resources(self, *_: object) -> types.ListResourcesResult:
        resources = [
            types.Resource(
                uri=resource.name,
                name=resource.display_name,
                description=inspect.getdoc(resource.handler),
                mime_type="application/json",
            )
            for resource in self.resources
        ]
        return types.ListResourcesResult(resources=resources)

    async def _read_resource(self, _: object, params: types.ReadResourceRequestParams) -> types.ReadResourceResult:
        _, json_text = _serialize_result(await self._call_endpoint(self.resources, params.uri, {}))
        content = types.TextResourceContents(uri=params.uri, mime_type="application/json", text=json_text)
        return types.ReadResourceResult(contents=[content])

    async def _call_endpoint(
        self, endpoints: Sequence[Endpoint], endpoint_name: str, raw_arguments: dict[str, Any] | None
    ) -> Any:
        """Call `endpoint_name`. This is the only error boundary: every exception becomes a redacted `MCPError`."""
        endpoint = next((candidate for candidate in endpoints if candidate.name == endpoint_name), None)
        if endpoint is None:
            known_names = ", ".join(candidate.name for candidate in endpoints) or "none"
            raise MCPError(types.INVALID_PARAMS, f"This server has no {endpoint_name}. It has: {known_names}.")
        started_at = time.monotonic()
        try:
            return await anyio.to_thread.run_sync(
                endpoint.call_handler, self.context, raw_arguments, abandon_on_cancel=True
            )
        except SonarError as error:
            log.info("%s returned an error: %r", endpoint_name, str(error))
            error_code = types.INVALID_PARAMS if isinstance(error, UsageError) else types.INTERNAL_ERROR
            raise MCPError(error_code, rewrite_hints(redact(str(error)))) from None
        except Exception as error:
            log.exception("%s failed", endpoint_name)
            raise MCPError(
                types.INTERNAL_ERROR, redact(f"{endpoint_name} failed: {type(error).__name__}: {error}")
            ) from None
        finally:
            log.info("%s took %d ms", endpoint_name, 1000 * (time.monotonic() - started_at))


def _serialize_result(result: BaseModel) -> tuple[Any, str]:
    """Return `result` as a redacted JSON document and as compact JSON text."""
    document = redact_json(result.model_dump(mode="json", by_alias=True, exclude_none=True))
    return document, json.dumps(document, ensure_ascii=False, separators=(",", ":"))
