"""The run configurations that IntelliJ IDEA saves in a project."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from orchestrator.errors import SonarError

_FILE_PATTERNS = (".idea/workspace.xml", ".idea/runConfigurations/*.xml", ".run/*.run.xml")


@dataclass(frozen=True, slots=True)
class RunConfiguration:
    """A saved run configuration. It has either `main_class` or build tool `goals`; an unsupported type has neither."""

    kind: str
    goals: list[str] = field(default_factory=list)
    main_class: str | None = None
    arguments: list[str] = field(default_factory=list)
    vm_options: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    working_directory: str | None = None


def read_configurations(project_directory: Path) -> dict[str, RunConfiguration]:
    configurations = {}
    for path in (path for pattern in _FILE_PATTERNS for path in sorted(project_directory.glob(pattern))):
        try:
            for element in ElementTree.parse(path).iterfind(".//configuration[@name][@type]"):
                if element.get("default") != "true":
                    configurations[element.attrib["name"]] = _parse_configuration(element, project_directory)
        except (ElementTree.ParseError, ValueError) as error:
            raise SonarError(f"{path} cannot be read: {error}. Save it again from the IDE.") from None
    return configurations


def _parse_configuration(element: ElementTree.Element, project_directory: Path) -> RunConfiguration:
    def expand_macros(text: str) -> str:
        return text.replace("$PROJECT_DIR$", str(project_directory)).replace("$USER_HOME$", str(Path.home()))

    def get_option(option_name: str) -> str:
        option_element = element.find(f".//option[@name='{option_name}']")
        return "" if option_element is None else option_element.get("value", "")

    def split_option(option_name: str) -> list[str]:
        return [expand_macros(argument) for argument in shlex.split(get_option(option_name))]

    def get_list_option(option_name: str) -> list[str]:
        return [child.get("value", "") for child in element.iterfind(f".//option[@name='{option_name}']/list/option")]

    profile_options = [
        f"-P{child.get('key')}" for child in element.iterfind(".//option[@name='profilesMap']//*[@value='true']")
    ]
    spring_options = [
        f"-Dspring.profiles.active={profile_names}"
        for profile_names in [get_option("ACTIVE_PROFILES")]
        if profile_names
    ]
    working_directory = expand_macros(
        get_option("WORKING_DIRECTORY") or get_option("workingDirPath") or get_option("externalProjectPath")
    )
    variable_elements = [*element.iterfind("envs/env"), *element.iterfind(".//option[@name='env']/map/entry")]
    return RunConfiguration(
        kind=element.attrib["type"],
        goals=[
            *get_list_option("goals"),
            *profile_options,
            *get_list_option("taskNames"),
            *split_option("scriptParameters"),
        ],
        main_class=None
        if element.get("type") in ("JUnit", "TestNG")
        else get_option("MAIN_CLASS_NAME") or get_option("SPRING_BOOT_MAIN_CLASS") or None,
        arguments=split_option("PROGRAM_PARAMETERS"),
        vm_options=[*split_option("VM_PARAMETERS"), *spring_options],
        env={
            child.get("name") or child.get("key", ""): expand_macros(child.get("value", ""))
            for child in variable_elements
        },
        working_directory=working_directory.removeprefix("file://")
        if working_directory and "$" not in working_directory
        else None,
    )
