"""Training of tanh networks for 100 full-batch epochs in other libraries.

Each `prepare_*` function takes float32 inputs `x` of shape (network, row, feature) and class codes
`y` of shape (network, row). It returns `train_networks`, which is timed. That function returns
another, which is not timed, that computes the outputs of shape (network, row, class).
"""

import ctypes
import ctypes.util
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

EPOCH_COUNT = 100
INITIAL_STEP_SIZE = 0.07

warnings.simplefilter("ignore", ConvergenceWarning)
torch.set_num_threads(1)
torch.manual_seed(0)


def _list_parameter_specs(feature_count, hidden_count, class_count):
    """Return the shape and fan-in of the hidden weights and biases, then of the output ones."""
    return [
        ((hidden_count, feature_count), feature_count),
        ((hidden_count, 1), feature_count),
        ((class_count, hidden_count), hidden_count),
        ((class_count, 1), hidden_count),
    ]


def _run_rprop(parameters, compute_logits, targets):
    optimiser = torch.optim.Rprop(parameters, lr=INITIAL_STEP_SIZE)
    for _ in range(EPOCH_COUNT):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(compute_logits(), targets, reduction="sum").backward()
        optimiser.step()


def prepare_pytorch(x, y, hidden_count, class_count):
    """Return a function that trains the networks one at a time in PyTorch."""
    x = torch.tensor(x)
    y = torch.tensor(y)

    def train_network(inputs, targets):
        model = torch.nn.Sequential(
            torch.nn.Linear(x.shape[2], hidden_count),
            torch.nn.Tanh(),
            torch.nn.Linear(hidden_count, class_count),
        )
        _run_rprop(model.parameters(), lambda: model(inputs), targets)
        return model

    def train_networks():
        models = list(map(train_network, x, y, strict=True))
        return lambda: [
            model(inputs).softmax(1).detach().numpy()
            for model, inputs in zip(models, x, strict=True)
        ]

    return train_networks


def prepare_batched_pytorch(x, y, hidden_count, class_count):
    """Return a function that trains all networks as one batch in PyTorch.

    Tensors have the layout (network, unit, row), which is the faster one in PyTorch too.
    """
    x = torch.tensor(x).mT.contiguous()
    y = torch.tensor(y)
    network_count, feature_count, _ = x.shape

    def train_networks():
        parameters = [
            ((2 * torch.rand(network_count, *shape) - 1) / fan_in**0.5).requires_grad_()
            for shape, fan_in in _list_parameter_specs(feature_count, hidden_count, class_count)
        ]
        hidden_weights, hidden_biases, output_weights, output_biases = parameters

        def compute_logits():
            activations = torch.baddbmm(hidden_biases, hidden_weights, x).tanh()
            return torch.baddbmm(output_biases, output_weights, activations)

        _run_rprop(parameters, compute_logits, y)
        return lambda: compute_logits().softmax(1).mT.detach().numpy()

    return train_networks


def build_full_batch_mlp(hidden_count, row_count, **options):
    """Return an `MLPClassifier` that trains on batches of `row_count` rows.

    scikit-learn has no RPROP. Adam at this learning rate reaches a similar loss in 100 epochs.
    """
    return MLPClassifier(
        hidden_count,
        batch_size=row_count,
        learning_rate_init=0.03,
        max_iter=EPOCH_COUNT,
        n_iter_no_change=EPOCH_COUNT,
        shuffle=False,
        random_state=0,
        **options,
    )


def prepare_scikit_learn(x, y, hidden_count, class_count):
    def train_network(inputs, targets):
        model = build_full_batch_mlp(hidden_count, len(inputs), activation="tanh", alpha=0)
        return model.fit(inputs, targets)

    def train_networks():
        models = list(map(train_network, x, y, strict=True))
        return lambda: [
            model.predict_proba(inputs) for model, inputs in zip(models, x, strict=True)
        ]

    return train_networks


def _load_fann_library():
    """Return FANN's float32 library, or `None` if it is not installed."""
    path = ctypes.util.find_library("floatfann")
    if path is None:
        return None
    library = ctypes.CDLL(path)
    library.fann_create_standard.restype = ctypes.c_void_p
    library.fann_create_train.restype = ctypes.c_void_p
    library.fann_run.restype = ctypes.POINTER(ctypes.c_float)
    return library


class _FannTrainData(ctypes.Structure):
    """The leading fields of `struct fann_train_data`. The rows of each array are contiguous."""

    _fields_ = (
        ("errno", ctypes.c_int),
        ("log", ctypes.c_void_p),
        ("message", ctypes.c_void_p),
        ("sizes", ctypes.c_uint * 3),
        ("inputs", ctypes.POINTER(ctypes.c_void_p)),
        ("outputs", ctypes.POINTER(ctypes.c_void_p)),
    )


LIBFANN = _load_fann_library()
_FANN_SIGMOID = 3
_FANN_SIGMOID_SYMMETRIC = 5
_FANN_ERRORFUNC_LINEAR = 0


def prepare_fann(x, y, hidden_count, class_count):
    """Return a function that trains the networks with FANN's default optimiser, RPROP.

    FANN has no softmax, so the outputs are logistic and the loss is the squared error.
    """
    feature_count = x.shape[2]
    data_pointers = []
    for inputs, class_codes in zip(x, y, strict=True):
        address = LIBFANN.fann_create_train(len(inputs), feature_count, class_count)
        data_pointers.append(ctypes.c_void_p(address))
        train_data = _FannTrainData.from_address(address)
        assert list(train_data.sizes) == [len(inputs), feature_count, class_count]
        targets = np.eye(class_count, dtype=np.float32)[class_codes]
        ctypes.memmove(train_data.inputs[0], inputs.tobytes(), inputs.nbytes)
        ctypes.memmove(train_data.outputs[0], targets.tobytes(), targets.nbytes)

    def train_network(data_pointer):
        address = LIBFANN.fann_create_standard(3, feature_count, hidden_count, class_count)
        network = ctypes.c_void_p(address)
        LIBFANN.fann_set_activation_function_hidden(network, _FANN_SIGMOID_SYMMETRIC)
        LIBFANN.fann_set_activation_steepness_hidden(network, ctypes.c_float(1))
        LIBFANN.fann_set_activation_function_output(network, _FANN_SIGMOID)
        LIBFANN.fann_set_train_error_function(network, _FANN_ERRORFUNC_LINEAR)
        for _ in range(EPOCH_COUNT):
            LIBFANN.fann_train_epoch(network, data_pointer)
        return network

    def train_networks():
        networks = list(map(train_network, data_pointers))
        return lambda: [
            [LIBFANN.fann_run(network, row.tobytes())[:class_count] for row in inputs]
            for network, inputs in zip(networks, x, strict=True)
        ]

    return train_networks


def _build_jax_functions(class_count):
    """Return a compiled function that trains a batch of networks, and one that gives their logits.

    The optimiser is MoE Studio's iRPROP−, as `jit` over `vmap` over `scan`. Each network's arrays
    have the layout (unit, row).
    """

    def compute_logits(parameters, x):
        hidden_weights, hidden_biases, output_weights, output_biases = parameters
        return output_weights @ jnp.tanh(hidden_weights @ x + hidden_biases) + output_biases

    def update_parameter(parameter, step_size, previous_sign, gradient):
        sign = jnp.sign(gradient)
        sign_product = sign * previous_sign
        step_factor = jnp.where(sign_product > 0, 1.2, jnp.where(sign_product < 0, 0.5, 1))
        step_size = (step_size * step_factor).clip(1e-6, 50)
        sign = jnp.where(sign_product < 0, 0, sign)
        return parameter - sign * step_size, step_size, sign

    def train_network(initial_parameters, x, y):
        targets = jax.nn.one_hot(y, class_count, axis=0)

        def compute_loss(parameters):
            return -(jax.nn.log_softmax(compute_logits(parameters, x), axis=0) * targets).sum()

        def run_epoch(state, _):
            parameters, step_sizes, signs = state
            gradients = jax.grad(compute_loss)(parameters)
            updates = map(update_parameter, parameters, step_sizes, signs, gradients, strict=True)
            return tuple(zip(*updates, strict=True)), None

        initial_state = (
            initial_parameters,
            tuple(jnp.full_like(parameter, INITIAL_STEP_SIZE) for parameter in initial_parameters),
            tuple(map(jnp.zeros_like, initial_parameters)),
        )
        final_state, _ = jax.lax.scan(run_epoch, initial_state, length=EPOCH_COUNT)
        return final_state[0]

    return jax.jit(jax.vmap(train_network)), jax.vmap(compute_logits)


def prepare_jax(x, y, hidden_count, class_count, should_recompile=False):
    """Return a function that trains all networks as one batch in JAX.

    With `should_recompile`, every call includes the compilation. An interactive application would
    always incur that cost, because a changed setting changes the array shapes.
    """
    x = jnp.asarray(x.mT)
    y = jnp.asarray(y)
    rng = np.random.default_rng(0)
    network_count, feature_count, _ = x.shape
    cached_functions = _build_jax_functions(class_count)

    def train_networks():
        functions = _build_jax_functions(class_count) if should_recompile else cached_functions
        train_batch, compute_logits = functions
        initial_parameters = tuple(
            (rng.uniform(-1, 1, (network_count, *shape)) / fan_in**0.5).astype(np.float32)
            for shape, fan_in in _list_parameter_specs(feature_count, hidden_count, class_count)
        )
        parameters = jax.block_until_ready(train_batch(initial_parameters, x, y))
        return lambda: np.asarray(jax.nn.softmax(compute_logits(parameters, x), axis=1)).mT

    return train_networks
