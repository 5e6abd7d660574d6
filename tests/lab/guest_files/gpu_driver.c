// SPDX-License-Identifier: MIT OR GPL-2.0
/* A stand-in for nvidia.ko and for nouveau.ko: it binds to NVIDIA's GPUs, and does nothing with them. */
#include <linux/module.h>
#include <linux/pci.h>

static const struct pci_device_id gpus[] = {
	{ PCI_DEVICE(PCI_VENDOR_ID_NVIDIA, PCI_ANY_ID), .class = PCI_BASE_CLASS_DISPLAY << 16, .class_mask = 0xff0000 },
	{}
};

static int claim(struct pci_dev *gpu, const struct pci_device_id *id)
{
	return 0;
}

static struct pci_driver gpu_driver = { .name = KBUILD_MODNAME, .id_table = gpus, .probe = claim };

module_pci_driver(gpu_driver);
MODULE_DEVICE_TABLE(pci, gpus);
MODULE_VERSION(VERSION);
MODULE_LICENSE("Dual MIT/GPL");
