package sonar.coverage;

import java.lang.instrument.Instrumentation;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.UUID;
import java.util.jar.JarFile;

/**
 * Loaded by every JVM of a test command. In a forked test JVM, it saves JaCoCo's data at exit.
 * Two JaCoCo agents cannot share a JVM, so it starts one only if the build has not added its own.
 * It runs in the project's JVM, which may be Java 8.
 */
public final class CoverageAgent {
    private CoverageAgent() {}

    public static void premain(String options, Instrumentation instrumentation) throws Exception {
        String outputDirectory = System.getenv("SONAR_COVERAGE_DIRECTORY");
        if (outputDirectory == null || !isTestJvm()) {
            return;
        }
        if (!hasJacocoAgent()) {
            startJacoco(instrumentation);
        }
        Runtime.getRuntime().addShutdownHook(new Thread(() -> saveExecutionData(outputDirectory)));
    }

    private static boolean isTestJvm() {
        String command = System.getProperty("sun.java.command", "");
        return command.contains("surefirebooter")
                || command.contains("surefire.booter.ForkedBooter")
                || command.contains("Gradle Test Executor");
    }

    private static boolean hasJacocoAgent() {
        return ManagementFactory.getRuntimeMXBean().getInputArguments().stream()
                .anyMatch(argument -> argument.matches("-javaagent:[^=]*jacoco[^/=]*\\.jar(=.*)?"));
    }

    private static void startJacoco(Instrumentation instrumentation) throws Exception {
        JarFile runtimeJar = new JarFile(System.getenv("SONAR_COVERAGE_RUNTIME"));
        instrumentation.appendToSystemClassLoaderSearch(runtimeJar);
        Class.forName(runtimeJar.getManifest().getMainAttributes().getValue("Premain-Class"))
                .getMethod("premain", String.class, Instrumentation.class)
                .invoke(null, "output=none,includes=" + System.getenv("SONAR_COVERAGE_INCLUDES"), instrumentation);
    }

    private static void saveExecutionData(String outputDirectory) {
        try {
            Object agent = Class.forName("org.jacoco.agent.rt.RT").getMethod("getAgent").invoke(null);
            Object executionData = Class.forName("org.jacoco.agent.rt.IAgent")
                    .getMethod("getExecutionData", boolean.class)
                    .invoke(agent, false);
            Files.write(Paths.get(outputDirectory, UUID.randomUUID() + ".exec"), (byte[]) executionData);
        } catch (Exception error) {
            System.err.println("sonar could not save JaCoCo's execution data: " + error);
        }
    }
}
