package main

// scenes are played in this order.
var scenes = []scene{
	deploymentConfigScene,
	scaleTargetScene,
	holdScene,
	scaleInScene,
	guardScene,
}
