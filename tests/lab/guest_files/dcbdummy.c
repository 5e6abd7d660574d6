// SPDX-License-Identifier: MIT OR GPL-2.0
/* A network device, dcb0, that stores IEEE DCB settings and drops every packet. No stock device accepts them. */
#include <linux/etherdevice.h>
#include <linux/module.h>
#include <net/dcbnl.h>

struct settings {
	struct ieee_pfc pfc;
	u8 dcbx;
};

static struct settings settings = { .dcbx = DCB_CAP_DCBX_HOST | DCB_CAP_DCBX_VER_IEEE };
static struct net_device *device;

static int get_pfc(struct net_device *dev, struct ieee_pfc *pfc)
{
	*pfc = settings.pfc;
	pfc->pfc_cap = 8;
	return 0;
}

static int set_pfc(struct net_device *dev, struct ieee_pfc *pfc)
{
	settings.pfc = *pfc;
	return 0;
}

static u8 get_dcbx(struct net_device *dev)
{
	return settings.dcbx;
}

static u8 set_dcbx(struct net_device *dev, u8 mode)
{
	settings.dcbx = mode;
	return 0;
}

static netdev_tx_t drop(struct sk_buff *packet, struct net_device *dev)
{
	dev_kfree_skb(packet);
	return NETDEV_TX_OK;
}

static const struct net_device_ops device_ops = { .ndo_start_xmit = drop };
static const struct dcbnl_rtnl_ops dcb_ops = {
	.ieee_getpfc = get_pfc,
	.ieee_setpfc = set_pfc,
	.getdcbx = get_dcbx,
	.setdcbx = set_dcbx,
};

static int __init start(void)
{
	int error;

	device = alloc_netdev(0, "dcb%d", NET_NAME_ENUM, ether_setup);
	if (!device)
		return -ENOMEM;
	device->netdev_ops = &device_ops;
	device->dcbnl_ops = &dcb_ops;
	device->max_mtu = 9978;
	eth_hw_addr_random(device);
	error = register_netdev(device);
	if (error)
		free_netdev(device);
	return error;
}

static void __exit stop(void)
{
	unregister_netdev(device);
	free_netdev(device);
}

module_init(start);
module_exit(stop);
MODULE_LICENSE("Dual MIT/GPL");
