// Vitest kills its workers, so a setup file saves their coverage after each test file.
// Vitest has no option that adds a setup file, but a reporter sees the configuration first.
import { realpathSync, writeFileSync } from "node:fs";
import { fileURLToPath, pathToFileURL } from "node:url";

export default class {
  onInit(vitest) {
    const vitestUrl = new URL("dist/index.js", pathToFileURL(realpathSync(process.argv[1])));
    const setupFile = fileURLToPath(new URL("coverage-setup.mjs", import.meta.url));
    writeFileSync(
      setupFile,
      `import { afterAll } from ${JSON.stringify(fileURLToPath(vitestUrl))};\n` +
        // Vitest 5 leaves source maps in its scripts only if a debugger may be attached.
        `Object.assign(globalThis.__vitest_worker__?.config.inspector ?? {}, { openInMainProcess: true });\n` +
        `const saveCoverage = process[Symbol.for("sonar.saveCoverage")];\n` +
        `afterAll(() => saveCoverage?.(), 600_000);\n`,
    );
    for (const { config } of vitest.projects) config.setupFiles.unshift(setupFile);
  }
}
