"""The file names that each reader takes, kept apart so that choosing one imports none."""

ARRAY_SUFFIXES = (".npy", ".npz", ".mat", ".h5", ".hdf5")
IDX_SUFFIXES = ("-ubyte", "-ubyte.gz", ".idx", ".idx.gz")
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif"),
    *(".tif", ".tiff", ".webp", ".ppm", ".pgm", ".pbm"),
)
LIST_SUFFIXES = (".list", ".lst")
SVMLIGHT_SUFFIXES = tuple(
    suffix + packing
    for suffix in (".svmlight", ".libsvm", ".svm")
    for packing in ("", ".gz", ".bz2")
)
