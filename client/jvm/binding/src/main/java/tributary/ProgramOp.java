package tributary;

/** A program's reduction operator. Its code is loaded into this process, and stays there. */
public final class ProgramOp {
    /** Bytes in one element, which is a row of its type. That is U8 if the program names none. */
    public final int inputSize;
    public final int outputSize;
    public final Type inputType;
    public final Type outputType;

    final int code;
    private final String source;

    private ProgramOp(String source, int[] numbers) {
        this.source = source;
        code = numbers[0];
        inputType = Type.values()[numbers[1] - 1];
        outputType = Type.values()[numbers[2] - 1];
        inputSize = numbers[3];
        outputSize = numbers[4];
    }

    /** "NAME", or "PROGRAM:NAME" if the program has another name or is given by its path. */
    public static ProgramOp load(String source) throws TribException {
        NativeLibrary.load();
        return new ProgramOp(source, Native.opLoad(Arguments.requiredName(source)));
    }

    @Override
    public String toString() {
        return source;
    }
}
