package tributary.hadoop;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.io.DataOutputBuffer;
import org.apache.hadoop.mapreduce.TaskAttemptID;
import tributary.Field;
import tributary.shuffle.MergeStream;

/** What a reducer asks of one NodeManager: to send its partition of some maps' output into a stream. */
final class SendRequest {
    final String stream;
    final int senders;
    final int sender;
    final int partition;
    final int valueBytes;
    final String codec;
    final List<TaskAttemptID> maps;

    SendRequest(String stream, int senders, int sender, int partition, int valueBytes, String codec,
            List<TaskAttemptID> maps) {
        this.stream = stream;
        this.senders = senders;
        this.sender = sender;
        this.partition = partition;
        this.valueBytes = valueBytes;
        this.codec = codec;
        this.maps = maps;
    }

    static MergeStream stream(String name, int senders, Duration joinTimeout) {
        return new MergeStream(name, senders, joinTimeout, Field.SUM);
    }

    byte[] encode() throws IOException {
        DataOutputBuffer out = new DataOutputBuffer();
        out.writeUTF(stream);
        out.writeInt(senders);
        out.writeInt(sender);
        out.writeInt(partition);
        out.writeInt(valueBytes);
        out.writeUTF(codec);
        for (TaskAttemptID map : maps) {
            out.writeUTF(map.toString());
        }
        return Arrays.copyOf(out.getData(), out.getLength());
    }

    static SendRequest decode(byte[] bytes) throws IOException {
        DataInputBuffer in = new DataInputBuffer();
        in.reset(bytes, bytes.length);
        SendRequest request = new SendRequest(in.readUTF(), in.readInt(), in.readInt(), in.readInt(), in.readInt(),
                in.readUTF(), new ArrayList<>());
        while (in.available() > 0) {
            request.maps.add(TaskAttemptID.forName(in.readUTF()));
        }
        if (request.sender < 0 || request.sender >= request.senders || request.partition < 0
                || request.valueBytes != Integer.BYTES && request.valueBytes != Long.BYTES) {
            throw new IOException("the request is malformed");
        }
        return request;
    }
}
