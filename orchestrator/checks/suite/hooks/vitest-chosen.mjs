// Vitest has no option that adds a file to `include`, but a reporter sees the configuration first.
const selectedFiles = JSON.parse(process.env.SONAR_TEST_FILES);

export default class {
  onInit(vitest) {
    for (const { config } of vitest.projects) {
      const directory = `${config.dir || config.root}/`;
      const files = selectedFiles.filter((file) => file.startsWith(directory)).map((file) => file.slice(directory.length));
      // With several projects, the patterns are kept, because they determine which project owns a file.
      if (vitest.projects.length === 1) {
        config.include = files.map((file) => file.replace(/[()[\]{}*?!]/g, "\\$&"));
        config.exclude = [];
      }
    }
  }
}
