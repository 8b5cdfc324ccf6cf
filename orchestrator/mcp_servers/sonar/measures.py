"""Tools for source code, measures, coverage and duplications."""

import re
from collections.abc import Callable

from pydantic import Field

from orchestrator.mcp_servers.catalog import Arguments
from orchestrator.mcp_servers.sonar.arguments import (
    FileArguments,
    NameList,
    PageArguments,
    PathPrefixArguments,
    ProjectRefArguments,
    RelativePath,
)
from orchestrator.mcp_servers.sonar.paging import has_path_prefix
from orchestrator.mcp_servers.sonar.records import Listing, Record, get_component_path
from orchestrator.mcp_servers.sonar.session import Session
from orchestrator.sonarqube.client import Json

_DEFAULT_LINE_COUNT = 2000
_DEFAULT_METRICS = "ncloc,complexity,cognitive_complexity,violations,sqale_index,coverage,duplicated_lines_density"


class SourceQuery(FileArguments):
    start_line: int = Field(1, ge=1)
    end_line: int | None = Field(None, ge=1, description=f"If omitted, {_DEFAULT_LINE_COUNT} lines are returned")


class MeasureQuery(ProjectRefArguments):
    path: RelativePath = Field("", description="A file or directory. Default: the project")
    metric_keys: NameList = Field(_DEFAULT_METRICS, description="See listMetrics")


class MetricQuery(Arguments):
    query: str = Field("", description="Part of a key, name or domain")


class FileQuery(PageArguments, PathPrefixArguments):
    pass


class Source(Record):
    path: str
    start_line: int
    end_line: int
    total_lines: int
    code: str


class Measures(Record):
    path: str | None = None
    measures: dict[str, str]


class Metric(Record):
    key: str
    name: str | None = None
    type: str | None = None
    domain: str | None = None


class MetricList(Record):
    items: list[Metric]


class Coverage(Record):
    path: str
    lines_to_cover: int
    uncovered_lines: list[int]
    partly_covered_lines: list[int]


class Block(Record):
    path: str | None = None
    project_key: str | None = None
    start_line: int
    end_line: int


class Duplications(Record):
    path: str
    duplications: list[list[Block]]


def read_measures(component: Json) -> dict[str, str]:
    """Return the values by metric. Server puts a new-code value under `period`, and Cloud under `periods`."""
    values_by_metric = {}
    for measure in component.get("measures", []):
        containers = (measure, measure.get("period", {}), *measure.get("periods", []))
        if candidate_values := [container["value"] for container in containers if "value" in container]:
            values_by_metric[measure["metric"]] = candidate_values[0]
    return values_by_metric


def get_source(session: Session, arguments: SourceQuery) -> Source:
    """A file's text as it was analysed, which is what the issues' line numbers refer to."""
    client = session.client
    source_text = client.get_text("sources/raw", **_get_file_parameters(session, arguments))
    lines = re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", source_text)
    end_line = min(arguments.end_line or arguments.start_line + _DEFAULT_LINE_COUNT - 1, len(lines))
    code = "".join(lines[arguments.start_line - 1 : end_line])
    return Source(
        path=arguments.path, start_line=arguments.start_line, end_line=end_line, total_lines=len(lines), code=code
    )


def get_measures(session: Session, arguments: MeasureQuery) -> Measures:
    """Any metrics of the project, a directory or a file."""
    client, project = session.client, session.get_project(arguments)
    component_key = f"{project.key}:{arguments.path}" if arguments.path else project.key
    reply = client.get(
        "measures/component", component=component_key, metricKeys=arguments.metric_keys, **project.ref_params
    )
    return Measures(path=arguments.path or None, measures=read_measures(reply["component"]))


def list_metrics(session: Session, arguments: MetricQuery) -> MetricList:
    """The metrics that getMeasures accepts."""
    client = session.client
    metrics = [Metric.model_validate(metric) for metric in client.get_all_pages("metrics/search", "metrics")]
    query = arguments.query.lower()
    return MetricList(
        items=[metric for metric in metrics if query in f"{metric.key} {metric.name} {metric.domain}".lower()]
    )


def list_files_by_coverage(session: Session, arguments: FileQuery) -> Listing[Measures]:
    """Files that tests do not cover fully, the least covered first."""
    metric_keys = ["coverage", "lines_to_cover", "uncovered_lines", "uncovered_conditions"]
    return _rank_files(session, arguments, metric_keys, lambda coverage: 100 - coverage)


def get_coverage(session: Session, arguments: FileArguments) -> Coverage:
    """The lines of a file that no test executes, and those with an uncovered branch."""
    client = session.client
    lines = client.get("sources/lines", **_get_file_parameters(session, arguments)).get("sources", [])
    coverable_lines = [line for line in lines if "lineHits" in line]
    executed_lines = [line for line in coverable_lines if line["lineHits"]]
    return Coverage(
        path=arguments.path,
        lines_to_cover=len(coverable_lines),
        uncovered_lines=[line["line"] for line in coverable_lines if not line["lineHits"]],
        partly_covered_lines=[
            line["line"] for line in executed_lines if line.get("coveredConditions", 0) < line.get("conditions", 0)
        ],
    )


def list_duplicated_files(session: Session, arguments: FileQuery) -> Listing[Measures]:
    """Files with duplicated code, the most duplicated lines first."""
    metric_keys = ["duplicated_lines", "duplicated_blocks", "duplicated_lines_density"]
    return _rank_files(session, arguments, metric_keys, lambda line_count: line_count)


def get_duplications(session: Session, arguments: FileArguments) -> Duplications:
    """Each duplicated block of a file, with all of its locations."""
    client = session.client
    reply = client.get("duplications/show", **_get_file_parameters(session, arguments))

    def parse_block(block: Json) -> Block:
        file = reply.get("files", {}).get(block.get("_ref"), {})  # empty for a deleted file
        return Block(
            path=get_component_path(file.get("key", ""), file.get("project", "")),
            project_key=file.get("project"),
            start_line=block["from"],
            end_line=block["from"] + block["size"] - 1,
        )

    groups = [list(map(parse_block, group["blocks"])) for group in reply.get("duplications", [])]
    return Duplications(path=arguments.path, duplications=groups)


def _get_file_parameters(session: Session, arguments: FileArguments) -> Json:
    project = session.get_project(arguments)
    return {"key": f"{project.key}:{arguments.path}", **project.ref_params}


def _rank_files(
    session: Session, arguments: FileQuery, metric_keys: list[str], compute_score: Callable[[float], float]
) -> Listing[Measures]:
    """List the files for which `compute_score` of the first of `metric_keys` is positive, highest score first."""
    client, cache = session.client, session.result_cache
    project, path_prefix = session.get_project(arguments), arguments.component_path_prefix
    offset, limit = session.get_offset_and_limit(arguments)

    def fetch_ranked_files() -> list[Measures]:
        params = {"component": project.key, "metricKeys": metric_keys, "qualifiers": "FIL", "s": "path"}
        files = client.get_all_pages("measures/component_tree", "components", **params, **project.ref_params)
        scored_files = [
            (
                compute_score(float(values_by_metric[metric_keys[0]])),
                Measures(path=file["path"], measures=values_by_metric),
            )
            for file in files
            if has_path_prefix(file["path"], path_prefix)
            and metric_keys[0] in (values_by_metric := read_measures(file))
        ]
        return [file for score, file in sorted(scored_files, key=lambda scored_file: -scored_file[0]) if score > 0]

    ranked_files = cache.get_or_fetch((project, path_prefix, *metric_keys), fetch_ranked_files, offset=offset)
    return Listing[Measures](
        items=ranked_files[offset : offset + limit], total=len(ranked_files), offset=offset, limit=limit
    )
