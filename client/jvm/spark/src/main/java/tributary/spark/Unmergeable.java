package tributary.spark;

import java.io.IOException;

/** A shuffle that the switch cannot merge. The message tells the user why. */
final class Unmergeable extends IOException {
    private static final long serialVersionUID = 1;

    Unmergeable(String reason) {
        super(reason);
    }
}
