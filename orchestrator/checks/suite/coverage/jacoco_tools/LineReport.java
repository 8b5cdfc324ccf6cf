package sonar.coverage;

import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Paths;
import org.jacoco.cli.internal.core.analysis.Analyzer;
import org.jacoco.cli.internal.core.analysis.IClassCoverage;
import org.jacoco.cli.internal.core.analysis.ICounter;
import org.jacoco.cli.internal.core.analysis.ILine;
import org.jacoco.cli.internal.core.tools.ExecFileLoader;

/**
 * Usage: LineReport WORKTREE_ROOT EXEC_DIRECTORY, with one class file path on each line of standard input.
 * Prints one tab-separated row for each class: its path, its source file, and its executed, partial and missed lines.
 * A partial line ran except for a branch that is short enough to only load a constant.
 * JaCoCo's own report cannot be used, because it refuses modules that repeat a class name.
 */
public final class LineReport {
    /** `return a == b` compiles to one branch that loads true and one that loads false, each with a jump at most. */
    private static final int CONSTANT_BRANCH_INSTRUCTIONS = 2;

    private LineReport() {}

    public static void main(String[] arguments) throws IOException {
        ExecFileLoader loader = new ExecFileLoader();
        for (File execFile : new File(arguments[1]).listFiles((directory, name) -> name.endsWith(".exec"))) {
            loader.load(execFile);
        }
        PrintStream output = new PrintStream(System.out, false, "UTF-8");
        new BufferedReader(new InputStreamReader(System.in, "UTF-8")).lines().forEach(classPath -> {
            Analyzer analyzer =
                    new Analyzer(loader.getExecutionDataStore(), coverage -> printRow(output, classPath, coverage));
            try {
                analyzer.analyzeClass(Files.readAllBytes(Paths.get(arguments[0], classPath)), classPath);
            } catch (IOException error) {
                // A test resource may be an invalid class file. It gets no row.
                System.err.println(error);
            }
        });
        output.flush();
    }

    private static boolean isPartial(ILine line) {
        ICounter instructions = line.getInstructionCounter();
        int maxMissedCount = line.getBranchCounter().getTotalCount() > 0 ? CONSTANT_BRANCH_INSTRUCTIONS : 0;
        return instructions.getCoveredCount() > 0 && instructions.getMissedCount() <= maxMissedCount;
    }

    private static void printRow(PrintStream output, String classPath, IClassCoverage coverage) {
        if (coverage.getSourceFileName() == null) {
            return;
        }
        StringBuilder executedLines = new StringBuilder();
        StringBuilder partialLines = new StringBuilder();
        StringBuilder missedLines = new StringBuilder();
        for (int line = coverage.getFirstLine(); line > 0 && line <= coverage.getLastLine(); line++) {
            ICounter instructions = coverage.getLine(line).getInstructionCounter();
            if (instructions.getTotalCount() > 0) {
                StringBuilder incompleteLines = isPartial(coverage.getLine(line)) ? partialLines : missedLines;
                (instructions.getMissedCount() == 0 ? executedLines : incompleteLines).append(line).append(' ');
            }
        }
        String packagePrefix = coverage.getPackageName().isEmpty() ? "" : coverage.getPackageName() + "/";
        String sourcePath = packagePrefix + coverage.getSourceFileName();
        output.println(String.join("\t", classPath, sourcePath, executedLines, partialLines, missedLines));
    }
}
