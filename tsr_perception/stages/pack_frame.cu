// A region of a BGR frame as the packed locator's input: what `packed_input` makes on the CPU.

// One thread for each value. `roots` and `packed` are FP16, moved as their bits. Read as rows of
// eight pixels each, `packed` has 24 channels, which tensor cores take with no padding.
extern "C" __global__ void pack_frame(
    const unsigned char* frame, int width, int left, int top, int right, int bottom,
    const unsigned short* roots, unsigned short* packed, int columns, int rows) {
  int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= 3 * columns * rows) return;
  int along = 3 * left + index % (3 * columns), y = top + index / (3 * columns);
  packed[index] = along < 3 * right && y < bottom ? roots[frame[3 * width * y + along]] : 0;
}
