from openocr.tools.data.multi_scale_sampler import MultiScaleSampler
from openocr.tools.data.native_size_sampler import NaSizeSampler


class Lines:
    def __init__(self):
        self.data_idx_order_list, self.ds_width, self.seed = list(range(100)), False, None

    def __len__(self):
        return len(self.data_idx_order_list)


class Pages:
    def __init__(self):
        self.seed, self.do_shuffle, self.mode, self.max_side = 1, True, "train", [960, 1408]
        counts = {"320_64": 50, "640_704": 30, "960_1408": 20}
        self.img_label_pair_list = {
            size: [f"{size}/{n}.png" for n in range(count)] for size, count in counts.items()
        }

    def __len__(self):
        return sum(map(len, self.img_label_pair_list.values()))


scales = [[320, 32], [320, 48], [320, 64]]
list(MultiScaleSampler(Lines(), scales, first_bs=8, fix_bs=False, divided_factor=[8, 16], is_training=True))
list(NaSizeSampler(Pages(), min_bs=1, max_bs=24))
