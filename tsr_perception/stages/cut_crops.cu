// Boxes of a BGR frame as the classifier's input: what cutting.py does on the CPU.

// The source pixels from `first` to `last` that feed one output pixel, along one axis.
struct Taps {
  int first, last;
  float low, high;

  __device__ Taps(int position, int extent, int size, bool shrinking) {
    float scale = (float)extent / size;
    if (shrinking) {
      low = position * scale;
      high = fminf(low + scale, extent);
    } else {  // Linear interpolation is the mean over one pixel's width.
      low = fminf(fmaxf((position + 0.5f) * scale - 0.5f, 0), extent - 1);
      high = low + 1;
    }
    first = (int)low;
    last = (int)ceilf(high) - 1;
  }

  __device__ float weight(int pixel) const {
    return (fminf(high, pixel + 1) - fmaxf(low, pixel)) / (high - low);
  }
};

// One thread for each pixel of each crop. `crops` is count x 3 x size x size, from 0 to 1.
extern "C" __global__ void cut_crops(
    const unsigned char* frame, int width, const int* boxes, int count, int size, float* crops) {
  int index = blockIdx.x * blockDim.x + threadIdx.x, area = size * size;
  if (index >= count * area) return;
  const int* box = boxes + 4 * (index / area);
  int box_width = box[2] - box[0], box_height = box[3] - box[1];
  bool shrinking = box_width >= size && box_height >= size;
  Taps columns(index % size, box_width, size, shrinking);
  Taps rows(index % area / size, box_height, size, shrinking);
  float sums[3] = {0, 0, 0};
  for (int y = rows.first; y <= rows.last; ++y) {
    for (int x = columns.first; x <= columns.last; ++x) {
      const unsigned char* pixel = frame + 3 * ((box[1] + y) * width + box[0] + x);
      float weight = rows.weight(y) * columns.weight(x);
      for (int channel = 0; channel < 3; ++channel) sums[channel] += weight * pixel[channel];
    }
  }
  for (int channel = 0; channel < 3; ++channel) {
    crops[(index / area * 3 + channel) * area + index % area] = rintf(sums[channel]) / 255;
  }
}
