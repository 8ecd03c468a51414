package tributary;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Locale;

/** Loads the native library from the jar. Each class loader gets a copy of its own, as the JVM demands. */
final class NativeLibrary {
    private static final String FILE = "libtribjni.so";
    private static final String FOLDER_PROPERTY = "tributary.tmpdir";

    private static boolean loaded;

    private NativeLibrary() {}

    static synchronized void load() throws TribException {
        if (loaded) {
            return;
        }
        String platform = System.getProperty("os.name").toLowerCase(Locale.ROOT) + "-"
                + System.getProperty("os.arch");
        String folder = System.getProperty(FOLDER_PROPERTY, System.getProperty("java.io.tmpdir"));
        try (InputStream library = NativeLibrary.class.getResourceAsStream(platform + "/" + FILE)) {
            if (library != null) {
                loadCopy(library, Paths.get(folder));
                loaded = true;
                return;
            }
        } catch (IOException | UnsatisfiedLinkError e) {
            throw new TribException.SystemError("cannot load " + FILE + " from a copy in " + folder + ": " + e
                    + ". If that folder is read-only or noexec, name another with -D" + FOLDER_PROPERTY);
        }
        throw new TribException.SystemError(
                "tributary.jar has no native library for " + platform + ": build it there with ./run jars");
    }

    /** The folder is new and private, so no other user can swap the file. */
    private static void loadCopy(InputStream library, Path parent) throws IOException {
        Path folder = Files.createTempDirectory(parent, "tributary-");
        Path file = folder.resolve(FILE).toAbsolutePath();
        try {
            Files.copy(library, file);
            System.load(file.toString());
        } finally {
            Files.deleteIfExists(file);
            Files.delete(folder);
        }
    }
}
