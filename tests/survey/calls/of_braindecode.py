import pandas as pd
from braindecode.samplers import BalancedSequenceSampler, SequenceSampler

windows = pd.DataFrame(
    {
        "i_window_in_trial": window,
        "i_start_in_trial": 500 * window,
        "i_stop_in_trial": 500 * (window + 1),
        "target": window // 4 % 3,
        "subject": subject,
    }
    for subject, count in enumerate([45, 35, 20])
    for window in range(count)
)
list(SequenceSampler(windows, 5, 5, randomize=True, random_state=31))
list(BalancedSequenceSampler(windows, 5, n_sequences=30, random_state=87))
