import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import javax.tools.StandardLocation;
import javax.tools.ToolProvider;

/** Compiles each project in the directory `args[0]` into its target/classes, in one JVM. Prints the ones that fail. */
class CompileProjects {
    public static void main(String[] args) throws Exception {
        var compiler = ToolProvider.getSystemJavaCompiler();
        var fileManager = compiler.getStandardFileManager(null, null, null);
        fileManager.setLocationFromPaths(StandardLocation.CLASS_PATH, List.of());
        for (Path project : Files.list(Path.of(args[0])).toList()) {
            var sources = Files.walk(project).filter(path -> path.toString().endsWith(".java")).toList();
            Path outputDirectory = Files.createDirectories(project.resolve("target/classes"));
            fileManager.setLocationFromPaths(StandardLocation.CLASS_OUTPUT, List.of(outputDirectory));
            var units = fileManager.getJavaFileObjectsFromPaths(sources);
            var options = List.of("-g", "-proc:none");
            if (!compiler.getTask(Writer.nullWriter(), fileManager, null, options, null, units).call()) {
                System.out.println(project.getFileName());
            }
        }
    }
}
